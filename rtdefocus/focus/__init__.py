"""The autofocus controller: maps in, decisions out."""
