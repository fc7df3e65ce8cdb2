"""scikit-learn: impute and scale a table with gaps, fit a classifier, and score it."""

import sys

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler

table = np.load(sys.argv[1])
X_train, X_test, y_train, y_test = train_test_split(table["X"], table["y"], random_state=0)

model = make_pipeline(SimpleImputer(strategy="median"), RobustScaler(), LogisticRegression())
model.fit(X_train, y_train)
score = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])

np.savez(sys.argv[2], score=score, coefficients=model[-1].coef_)
