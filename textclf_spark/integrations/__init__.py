"""What the interfaces to Spark ML, Spark SQL, scikit-learn and MLflow are built from."""
