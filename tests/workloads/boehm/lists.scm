;; A workload as in ../workload.h, for Guile. Its argument is the number of rounds.
(use-modules (ice-9 rdelim))

(define (statistic name) (assq-ref (gc-stats) name))
(define rounds (string->number (cadr (command-line))))

(format #t "{\"ready\": ~a}\n" (getpid))
(force-output)
(define bytes (statistic 'heap-total-allocated))
(define collections (statistic 'gc-times))
(read-line)

(do ((i 0 (+ i 1))) ((= i rounds))
  (make-list (+ 1000 (random 1000)) i)
  (make-vector 1000 i))

(format #t "{\"bytes\": ~a, \"collections\": ~a}\n"
        (- (statistic 'heap-total-allocated) bytes)
        (- (statistic 'gc-times) collections))
(force-output)
(read-line)
