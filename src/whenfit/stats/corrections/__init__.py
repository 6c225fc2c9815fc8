"""Corrections as plain data: their file, their arithmetic and their SQL."""
