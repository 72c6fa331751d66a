"""What the lab shows, as Streamlit elements."""
