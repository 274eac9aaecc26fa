"""The paper's lower bounds, as experiments against an oracle that hides the distribution as well as it may."""
