"""Turns what stands between the brackets into an index that the extension takes."""
