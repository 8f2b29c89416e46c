"""The methods that the AutoDAL paper compares with. docs/reproduction.md says how far each follows its source."""
