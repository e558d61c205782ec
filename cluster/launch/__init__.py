"""Getting a cluster: choosing its workers, and starting or joining them."""
