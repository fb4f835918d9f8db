"""The page of `unmurk serve`: drop photos, pick a model, compare, download."""

MAX_MEGABYTES = 100
MAX_MEGAPIXELS = 64
MAX_PHOTOS = 200
