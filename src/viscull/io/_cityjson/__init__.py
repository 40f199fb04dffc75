"""CityJSON 1.0 to 2.0, and its sequences of features."""
