"""Long checks of the promise: a statistical privacy audit, and a test under crashes. The tests run short versions."""
