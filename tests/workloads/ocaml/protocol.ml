(* The protocol of workload.h, with the runtime's own counters for the truth. *)

let wait_for_go () =
  print_endline {|{"ready": null}|};
  try ignore (read_line ()) with End_of_file -> ()

(* With the nursery emptied first, no collection falls between this and the next wait. *)
let settled_counters () =
  Gc.minor ();
  (* OCaml 5 adds to its count of major words only in a slice. *)
  if Sys.ocaml_version >= "5" then begin
    ignore (Sys.opaque_identity (ref (Gc.major_slice 1)));
    Gc.minor ()
  end;
  Gc.quick_stat ()

let bytes (stat : Gc.stat) = 8. *. (stat.minor_words +. stat.major_words -. stat.promoted_words)

(* Waits again at the end, so that a tracer can stop before the collections of the exit. *)
let measure job =
  let before = settled_counters () in
  wait_for_go ();
  job ();
  let after = settled_counters () in
  Printf.printf
    {|{"version": "%s", "minor": %d, "compaction": %d, "bytes": %.0f, "promoted": %.0f, "ever": %.0f}|}
    Sys.ocaml_version
    (after.minor_collections - before.minor_collections)
    (after.compactions - before.compactions)
    (bytes after -. bytes before)
    (8. *. (after.promoted_words -. before.promoted_words))
    (bytes after);
  print_newline ();
  wait_for_go ()
