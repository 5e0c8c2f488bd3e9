"""A file for each part of the site. `web.routes` says which handler answers where."""
