(* Allocation sites with known shares, and the runtime's own account of them. *)

let[@inline always] pair x = (x, x)
let[@inline always] wide x y = (x, y, y, y, y, y, y, y)

(* One combined allocation of 96 bytes: 24 in [pair] and 72 in [wide]. *)
let[@inline never] block x = wide (pair x) x
let[@inline never] three n = for i = 1 to 3 * n do ignore (Sys.opaque_identity (block i)) done
let[@inline never] one n = for i = 1 to n do ignore (Sys.opaque_identity (block i)) done
let[@inline never] large () = ignore (Sys.opaque_identity (Bytes.create 100_000))

let work rounds =
  let random = Random.State.make [| rounds |] in
  let kept = Array.make 100 (0, 0) in
  for round = 1 to rounds do
    three (Random.State.int random 2000);
    one (Random.State.int random 2000);
    kept.(round mod 100) <- (round, round);
    if round mod 20 = 0 then large ()
  done

let wait_for_go () =
  print_endline {|{"ready": null}|};
  try ignore (read_line ()) with End_of_file -> ()

let counters () =
  Gc.minor ();
  let stat = Gc.quick_stat () in
  (8. *. (stat.minor_words +. stat.major_words -. stat.promoted_words), 8. *. stat.promoted_words)

let measure job =
  let bytes, promoted = counters () in
  wait_for_go ();
  job ();
  let bytes', promoted' = counters () in
  Printf.printf {|{"bytes": %.0f, "promoted": %.0f}|} (bytes' -. bytes) (promoted' -. promoted);
  print_newline ();
  wait_for_go ()
