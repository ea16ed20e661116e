"""Chat models: providers, profiles, prices and conversations."""
