"""A series' memory: the findings and lessons kept between runs, and its schedule."""
