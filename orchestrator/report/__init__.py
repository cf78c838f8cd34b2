"""Results as people and CI systems read them."""
