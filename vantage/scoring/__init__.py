"""Boxes are matched once, into a table by frame. Every score is a reduction of that table. No torch here."""
