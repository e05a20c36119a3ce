"""The readable engine: pymunk, shapely, pygame and OpenCV, used as the original uses them."""
