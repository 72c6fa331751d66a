"""scikit-learn's face on the stages."""
