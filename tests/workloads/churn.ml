(* What the OCaml workloads share: work for the collector, and the protocol of workload.h. *)

module Table = Map.Make (Int)

(* Much of what this allocates lives long enough to be promoted. *)
let work rounds =
  let table = ref Table.empty in
  for round = 1 to rounds do
    table := Table.add (round * 7919 mod 20011) (string_of_int round) !table
  done;
  ignore (Sys.opaque_identity !table)

let wait_for_go () =
  print_endline {|{"ready": null}|};
  try ignore (read_line ()) with End_of_file -> ()

(* With the nursery emptied first, no collection falls between this and the next wait. *)
let settled_counters () =
  Gc.minor ();
  Gc.quick_stat ()

(* Waits again at the end, so that a tracer can stop before the collections of the exit. *)
let measure job =
  let before = settled_counters () in
  wait_for_go ();
  job ();
  let after = settled_counters () in
  Printf.printf {|{"version": "%s", "minor": %d, "compaction": %d}|} Sys.ocaml_version
    (after.minor_collections - before.minor_collections)
    (after.compactions - before.compactions);
  print_newline ();
  wait_for_go ()
