"""`oncourse serve`: the keeper of a home's runs, and the page that shows and steers them."""
