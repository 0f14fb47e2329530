//$ Turns the product `score` of a query and a key into what the softmax takes.
score *= ${scale};
//$if tanh
score = ${cap} * ${tanh}(score / ${cap});
//$end
//$if adds
score += ${mask};
//$end
//$if hides
if (!${mask}) score = -INFINITY;
//$end
//$if causal
if (key + QUERIES > query + KEYS) score = -INFINITY;
//$end
