"""A chat model with tools as an executor."""
