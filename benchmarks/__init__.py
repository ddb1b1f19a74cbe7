"""Figures for the manual, measured on records that you supply."""
