"""What each SQL database does in its own way: connecting, naming types, and the SQL that Ibis lacks or gets wrong."""
