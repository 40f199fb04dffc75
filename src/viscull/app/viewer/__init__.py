"""`viscull view`: a window that shows the culling."""
