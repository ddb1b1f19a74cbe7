"""The experiments of the EoML-SlideNet and PDM-iTransformer papers, on other records."""
