"""scikit-learn's classifiers and regressors."""

from foldwise.catalogue.entry import both, classifier, regressor

_C = [0.001, 0.01, 0.1, 1, 10, 100]
_ALPHA = [0.001, 0.01, 0.1, 1, 10, 100, 1000]
_SMALL_ALPHA = [0.0001, 0.001, 0.01, 0.1, 1, 10]
_SMOOTHING = {"alpha": [0.01, 0.1, 0.3, 1, 3, 10]}
_KERNEL = {"C": [0.1, 1, 10, 100], "gamma": ["scale", 0.001, 0.01, 0.1]}
_FOREST = {
    "n_estimators": [100, 200],
    "max_features": ["sqrt", 0.5],
    "min_samples_leaf": [1, 3, 10],
}
_LOGISTIC = {"estimator": "LogisticRegression"}
_CLASSIFIERS = [
    {"name": "linear", **_LOGISTIC},
    {"name": "forest", "estimator": "RandomForestClassifier"},
]
_REGRESSORS = [
    {"name": "linear", "estimator": "Ridge"},
    {"name": "forest", "estimator": "RandomForestRegressor"},
]

_NEIGHBOURS = [
    *both(
        "sklearn.neighbors.KNeighbors",
        "Predicts from the nearest training rows.",
        {
            "n_neighbors": [1, 3, 5, 7, 11, 15, 21, 31, 51],
            "weights": ["uniform", "distance"],
            "p": [1, 2],
        },
    ),
    classifier(
        "sklearn.neighbors.NearestCentroid",
        "Predicts the class whose centre is nearest.",
        {"metric": ["euclidean", "manhattan"]},
    ),
]

_LINEAR = [
    classifier(
        "sklearn.linear_model.LogisticRegression",
        "A linear classifier with probabilities; a sound first try.",
        {"C": _C},
        sparse=True,
    ),
    classifier(
        "sklearn.linear_model.RidgeClassifier",
        "A fast linear classifier fitted by penalised least squares.",
        {"alpha": _ALPHA},
        sparse=True,
    ),
    regressor(
        "sklearn.linear_model.LinearRegression",
        "Ordinary least squares.",
        {"fit_intercept": [True, False]},
        sparse=True,
    ),
    regressor(
        "sklearn.linear_model.Ridge",
        "Least squares with shrunken coefficients; a sound first try.",
        {"alpha": _ALPHA},
        sparse=True,
    ),
    regressor(
        "sklearn.linear_model.Lasso",
        "Least squares that sets weak coefficients to zero.",
        {"alpha": [0.0001, 0.001, 0.003, 0.01, 0.03, 0.1]},
        sparse=True,
        in_target_units="alpha",
    ),
    regressor(
        "sklearn.linear_model.ElasticNet",
        "Least squares with a mix of the ridge and lasso penalties.",
        {"alpha": _SMALL_ALPHA, "l1_ratio": [0.2, 0.5, 0.8]},
        sparse=True,
    ),
    regressor(
        "sklearn.linear_model.BayesianRidge",
        "Ridge regression that estimates its own penalty.",
        {"lambda_1": [1e-6, 0.001, 1]},
    ),
    regressor(
        "sklearn.linear_model.HuberRegressor",
        "A linear model that outliers do not pull far.",
        {"epsilon": [1.1, 1.35, 2], "alpha": [0.0001, 0.01, 1]},
    ),
    regressor(
        "sklearn.linear_model.PoissonRegressor",
        "A linear model for counts.",
        {"alpha": _SMALL_ALPHA},
        sparse=True,
    ),
    regressor(
        "sklearn.linear_model.GammaRegressor",
        "A linear model for positive, skewed amounts.",
        {"alpha": _SMALL_ALPHA},
        sparse=True,
    ),
    regressor(
        "sklearn.linear_model.TweedieRegressor",
        "A generalised linear model; `power` picks the distribution.",
        {"alpha": _SMALL_ALPHA},
        sparse=True,
    ),
    *both(
        "sklearn.linear_model.SGD",
        "A linear model fitted by stochastic gradient descent, for many rows.",
        {"alpha": [1e-5, 0.0001, 0.001, 0.01, 0.1], "penalty": ["l2", "elasticnet"]},
        sparse=True,
    ),
]

_KERNELS = [
    classifier(
        "sklearn.svm.SVC",
        "A support vector classifier with a kernel, for up to tens of thousands of rows.",
        _KERNEL,
        sparse=True,
        costly=True,
    ),
    regressor(
        "sklearn.svm.SVR",
        "Support vector regression with a kernel, for up to tens of thousands of rows.",
        {**_KERNEL, "C": [0.1, 1, 10]},
        in_target_units="C",
        sparse=True,
        costly=True,
    ),
    classifier(
        "sklearn.svm.LinearSVC", "A linear support vector classifier.", {"C": _C}, sparse=True
    ),
    regressor(
        "sklearn.svm.LinearSVR",
        "Linear support vector regression.",
        {"C": [0.001, 0.01, 0.1, 1, 10]},
        sparse=True,
        in_target_units="C",
    ),
    regressor(
        "sklearn.kernel_ridge.KernelRidge",
        "Ridge regression with a kernel, for up to thousands of rows.",
        {"alpha": [0.01, 0.1, 1, 10], "kernel": ["rbf", "polynomial"]},
        costly=True,
    ),
]

_TREES = [
    *both(
        "sklearn.tree.DecisionTree",
        "One decision tree; easy to read.",
        {"max_depth": [2, 3, 5, 8, 12, None], "min_samples_leaf": [1, 5, 20]},
        sparse=True,
    ),
    *both(
        "sklearn.ensemble.RandomForest",
        "Many trees on resampled rows; good with little tuning.",
        _FOREST,
        sparse=True,
        costly=True,
    ),
    *both(
        "sklearn.ensemble.ExtraTrees",
        "Many trees with random cuts.",
        _FOREST,
        sparse=True,
        costly=True,
    ),
    *both(
        "sklearn.ensemble.GradientBoosting",
        "Trees that each correct those before, for smaller tables.",
        {"n_estimators": [50, 100, 200], "learning_rate": [0.03, 0.1], "max_depth": [2, 3, 5]},
        sparse=True,
        costly=True,
    ),
    *both(
        "sklearn.ensemble.HistGradientBoosting",
        "Fast gradient boosting on binned values; often the best on large tables.",
        {"max_iter": [50, 100, 200], "learning_rate": [0.03, 0.1], "max_leaf_nodes": [7, 15, 31]},
        native=True,
    ),
    *both(
        "sklearn.ensemble.AdaBoost",
        "Weak models that each stress the rows missed before.",
        {"n_estimators": [25, 50, 100, 200], "learning_rate": [0.1, 0.3, 1.0]},
        costly=True,
    ),
    *both(
        "sklearn.ensemble.Bagging",
        "Copies of one estimator on resampled rows.",
        {"n_estimators": [10, 30, 100], "max_features": [0.5, 1.0]},
        costly=True,
    ),
]

_OTHERS = [
    classifier(
        "sklearn.naive_bayes.GaussianNB",
        "Naive Bayes for measurements.",
        {"var_smoothing": [1e-9, 1e-7, 1e-5, 0.001, 0.1]},
    ),
    classifier(
        "sklearn.naive_bayes.MultinomialNB",
        "Naive Bayes for counts and text.",
        _SMOOTHING,
        sparse=True,
        non_negative=True,
    ),
    classifier(
        "sklearn.naive_bayes.ComplementNB",
        "Naive Bayes for text with uneven classes.",
        _SMOOTHING,
        sparse=True,
        non_negative=True,
    ),
    classifier(
        "sklearn.naive_bayes.BernoulliNB",
        "Naive Bayes for yes/no columns.",
        _SMOOTHING,
        sparse=True,
    ),
    classifier(
        "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
        "Gaussian classes that share one covariance.",
        {"solver": ["lsqr"], "shrinkage": ["auto", 0.01, 0.1, 0.5]},
    ),
    classifier(
        "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis",
        "Gaussian classes with a covariance each.",
        {"solver": ["eigen"], "shrinkage": [0.01, 0.1, 0.3, 0.7]},
    ),
    *both(
        "sklearn.neural_network.MLP",
        "A small neural network.",
        {"hidden_layer_sizes": [[32], [100], [64, 32]], "alpha": [0.0001, 0.01, 1]},
        sparse=True,
        costly=True,
    ),
    classifier(
        "sklearn.dummy.DummyClassifier",
        "A baseline that ignores the features.",
        {"strategy": ["prior", "stratified", "uniform"]},
        sparse=True,
    ),
    regressor(
        "sklearn.dummy.DummyRegressor",
        "A baseline that ignores the features.",
        {"strategy": ["mean", "median"]},
        sparse=True,
    ),
]

_WRAPPERS = [
    classifier(
        "sklearn.calibration.CalibratedClassifierCV",
        "Gives another classifier probabilities that can be taken at face value.",
        {"method": ["sigmoid", "isotonic"]},
        defaults={"estimator": {"estimator": "LinearSVC"}},
        sparse=True,
        costly=True,
        wraps="estimator",
    ),
    classifier(
        "sklearn.model_selection.TunedThresholdClassifierCV",
        "Picks the cut-off between two classes that does best on a metric.",
        {},
        defaults={"estimator": _LOGISTIC},
        sparse=True,
        costly=True,
        wraps="estimator",
    ),
    classifier(
        "sklearn.model_selection.FixedThresholdClassifier",
        "Applies a given cut-off between two classes.",
        {"threshold": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]},
        defaults={"estimator": _LOGISTIC},
        sparse=True,
    ),
    classifier(
        "sklearn.ensemble.VotingClassifier",
        "The vote of several classifiers.",
        {"voting": ["soft", "hard"]},
        defaults={"estimators": _CLASSIFIERS},
        sparse=True,
    ),
    regressor(
        "sklearn.ensemble.VotingRegressor",
        "The mean of several regressors.",
        {"weights": [None, [2, 1], [1, 2]]},
        defaults={"estimators": _REGRESSORS},
        sparse=True,
    ),
    classifier(
        "sklearn.ensemble.StackingClassifier",
        "A final classifier that learns from the predictions of several.",
        {"passthrough": [False, True]},
        defaults={"estimators": _CLASSIFIERS, "final_estimator": _LOGISTIC},
        sparse=True,
    ),
    regressor(
        "sklearn.ensemble.StackingRegressor",
        "A final regressor that learns from the predictions of several.",
        {"passthrough": [False, True]},
        defaults={"estimators": _REGRESSORS},
        sparse=True,
    ),
    regressor(
        "sklearn.compose.TransformedTargetRegressor",
        "Fits another regressor to a transformed target, such as its logarithm.",
        {"transformer": [{"estimator": "StandardScaler"}, {"estimator": "PowerTransformer"}]},
        defaults={"regressor": {"estimator": "Ridge"}},
        sparse=True,
        wraps="regressor",
    ),
]

MODELS = [*_NEIGHBOURS, *_LINEAR, *_KERNELS, *_TREES, *_OTHERS, *_WRAPPERS]
