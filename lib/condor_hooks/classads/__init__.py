"""The one place that reads and prints ClassAd text. This module is public.

Values are Python's: bool, int, float, str, list, dict for a nested ad, and None for `undefined`.
Bytes that are not UTF-8 travel in strings as surrogate escapes, as they do in file names.
"""

from .printing import ClassAdError, check_name, clean_text, format_ad, format_value
from .reading import Ad, Expression, parse_ad, parse_value, read_ad

__all__ = [
    "Ad",
    "ClassAdError",
    "Expression",
    "check_name",
    "clean_text",
    "format_ad",
    "format_value",
    "parse_ad",
    "parse_value",
    "read_ad",
]
