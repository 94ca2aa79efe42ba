"""Thirteen grids shaped like those in public notebooks, and the public tables that they run on.

Each has two or three values on two to four axes, and five folds. The tables are not part of this
project: put them in one folder, under these names.
"""

from benchmarks.search_workloads import AUC, PublicTable, Workload

# Adult (Becker and Kohavi), the file adult.data of the UCI Machine Learning Repository.
ADULT = PublicTable("adult-train.csv", "column_15")
# Bike Sharing (Fanaee-T and Gama), the file hour.csv of the same repository.
BIKES = PublicTable("bike_hour.csv", "cnt", ("instant", "dteday", "casual", "registered"))
# Telco Customer Churn, IBM's sample data.
CHURN = PublicTable("Telco-Customer-Churn.csv", "Churn", ("customerID",))
# Energy Efficiency (Tsanas and Xifara), from the UCI repository.
ENERGY = PublicTable("ENB2012_data.xlsx", "Y1", ("Y2",))
# California Housing (Pace and Barry), as Aurélien Géron modified it.
HOUSING = PublicTable("california_housing.csv", "median_house_value")
# Phoneme, from the ELENA project, with no header.
PHONEME = PublicTable("phoneme.csv", "column_6")
# Wine Quality (Cortez and others), the white wines, from the UCI repository.
WINE = PublicTable("winequality-white.csv", "quality")

RATES = {"learning_rate": [0.05, 0.1]}
TWO_SIZES = {"n_estimators": [100, 200]}

# fmt: off
EVERYDAY = [
    Workload("churn-histogram-boosting", 4, CHURN, "HistGradientBoostingClassifier",
             RATES | {"max_leaf_nodes": [15, 31], "l2_regularization": [0.0, 1.0]}, AUC),
    Workload("phoneme-boosting", 3, PHONEME, "GradientBoostingClassifier",
             RATES | {"max_depth": [2, 3], "subsample": [0.8, 1.0]}),
    Workload("wine-boosting", 2.3, WINE, "GradientBoostingRegressor",
             RATES | {"max_depth": [2, 3], "subsample": [0.8, 1.0]}),
    Workload("energy-forest", 2, ENERGY, "RandomForestRegressor",
             {"max_depth": [5, 10, None], "min_samples_split": [2, 5], "min_samples_leaf": [1, 2]}),
    Workload("housing-elastic-net", 8, HOUSING, "ElasticNet",
             {"alpha": [0.001, 0.01, 0.1], "l1_ratio": [0.2, 0.5, 0.8]}),
    Workload("energy-mlp", 3, ENERGY, "MLPRegressor",
             {"hidden_layer_sizes": [[32], [32, 16]], "activation": ["relu", "tanh"],
              "alpha": [0.0001, 0.01]}),
    Workload("churn-lightgbm", 2.3, CHURN, "LGBMClassifier",
             TWO_SIZES | RATES | {"num_leaves": [15, 31]}, AUC),
    Workload("bikes-xgboost", 2.3, BIKES, "XGBRegressor",
             TWO_SIZES | RATES | {"max_depth": [3, 6]}),
    Workload("phoneme-svc", 2, PHONEME, "SVC",
             {"C": [0.1, 1, 10], "gamma": ["scale", 0.1], "kernel": ["rbf", "linear"]}),
    Workload("churn-liblinear", 2, CHURN, "LogisticRegression",
             {"C": [0.01, 0.1, 1], "l1_ratio": [0, 1]}, {"params": {"solver": "liblinear"}}),
    Workload("white-wine-forest", 2, WINE, "RandomForestClassifier",
             {"max_depth": [10, None], "min_samples_split": [2, 5], "min_samples_leaf": [1, 2]}),
    Workload("adult-tree", 2, ADULT, "DecisionTreeClassifier",
             {"max_depth": [5, 10, None], "min_samples_leaf": [1, 5],
              "criterion": ["gini", "entropy"]}),
    Workload("wine-neighbours", 2, WINE, "KNeighborsRegressor",
             {"n_neighbors": [5, 11, 21], "weights": ["uniform", "distance"], "p": [1, 2]}),
    # The rest are not among the thirteen.
    Workload("wine-regression-forest", None, WINE, "RandomForestRegressor",
             {"max_depth": [5, 10], "min_samples_split": [2, 5], "min_samples_leaf": [1, 2]}),
    Workload("churn-saga", None, CHURN, "LogisticRegression",
             {"C": [0.1, 1, 10], "l1_ratio": [0, 1]}, {"params": {"solver": "saga"}}),
    Workload("phoneme-adaboost", None, PHONEME, "AdaBoostClassifier",
             {"n_estimators": [50, 100], "learning_rate": [0.1, 0.5, 1.0]}),
]
# fmt: on
