"""Clean and cluttered pairs: from files, from recordings and from the simulator."""
