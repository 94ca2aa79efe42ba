"""Everything that is kept, in one database. All SQL is here."""
