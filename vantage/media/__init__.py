"""Images and video in, arrays out."""
