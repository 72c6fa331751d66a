"""The browser lab, on Streamlit. Only `server` and the modules in `screen` import it."""
