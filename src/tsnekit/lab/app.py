"""The script that Streamlit runs for each redraw."""

from tsnekit.lab.screen.main import draw

draw()
