"""What each command works out: a picture and a recipe in, a record out."""
