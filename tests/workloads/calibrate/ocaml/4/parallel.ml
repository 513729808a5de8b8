(* Runs the jobs side by side, and returns what they allocated. Threads share one count. *)
let bytes_of count job =
  let before = Gc.allocated_bytes () in
  let others = List.init (count - 1) (fun i -> Thread.create job (i + 1)) in
  job 0;
  List.iter Thread.join others;
  Gc.allocated_bytes () -. before
