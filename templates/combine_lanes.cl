//$ Brings the lanes of an output together in lane 0, with two barriers at most.
__local ${type} partial[GROUP];
partial[worker] = best;
barrier(CLK_LOCAL_MEM_FENCE);
//$if two_rounds
if (lane < LEADERS) {
  for (uint ahead = LEADERS; lane + ahead < LANES; ahead += LEADERS) {
    best = max(best, partial[worker + ahead${spacing}]);
  }
  partial[worker] = best;
}
barrier(CLK_LOCAL_MEM_FENCE);
//$end
if (lane == 0) {
  for (uint ahead = 1; ahead < LEADERS; ++ahead) best = max(best, partial[worker + ahead${spacing}]);
}
