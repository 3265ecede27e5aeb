"""Turning numbers into pictures: scales, colour maps, sheets and slides."""
