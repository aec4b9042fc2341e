"""What every route shares: the outer layer, bodies, errors and paging."""
