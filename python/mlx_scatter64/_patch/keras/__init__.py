"""The Keras patch."""
