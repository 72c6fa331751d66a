"""The browser lab, on Streamlit. Only `server`, `app` and the modules in `screen` know of it."""
