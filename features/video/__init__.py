"""Reading video, and following the faces in it."""
