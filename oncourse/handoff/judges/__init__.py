"""The judges that rule on cases, and the order in which they are asked."""
