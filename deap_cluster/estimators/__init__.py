"""Thin scikit-learn fronts for the searches."""
