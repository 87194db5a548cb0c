"""Working out a data set from a user's folders."""
