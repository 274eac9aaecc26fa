"""The only readers of rows. An algorithm asks an oracle for the mean of a query."""
