"""The speed of every feature, through each interface, beside its fastest peer."""
