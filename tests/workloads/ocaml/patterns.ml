(* Usage: ocaml_sites PATTERN ROUNDS *)

module Table = Map.Make (Int)

let periodic rounds =
  for _ = 1 to rounds do
    Sites.three 1000;
    Sites.one 1000
  done

let map rounds =
  Sites.keep (List.fold_left (fun table key -> Table.add key key table) Table.empty (List.init rounds Fun.id))

(* The nursery is emptied before it is half full, so only the large blocks meet a slow path. *)
let unsampled rounds =
  for _ = 1 to rounds do
    Sites.one 8000;
    Sites.large ();
    Gc.minor ()
  done

(* As many bytes from the minor heap as from Marshal. *)
let[@inline never] unmarshal rounds =
  let text = Marshal.to_string (List.init 4000 Fun.id) [] in
  for _ = 1 to rounds do
    Sites.keep (Marshal.from_string text 0 : int list);
    Sites.one 1000
  done

(* Keeps the same amount throughout, while much that is promoted dies. *)
let steady rounds =
  let kept = Array.init 20_000 (fun i -> Array.make 10 i) in
  Gc.full_major ();
  for round = 1 to rounds do
    kept.(round mod 20_000) <- Array.make 10 round
  done;
  Gc.full_major ();
  Printf.printf "{\"live\": %d}\n" (8 * (Gc.stat ()).live_words);
  Sites.keep kept

(* Says how much it has allocated, which is little, and then runs on with no call into the runtime. *)
let spin rounds =
  Printf.printf "{\"spins_after\": %d}\n%!" (24 * rounds);
  let last = ref (0, 0) in
  for round = 1 to rounds do
    last := Sys.opaque_identity (round, round)
  done;
  while true do
    ignore (Sys.opaque_identity !last)
  done

let () =
  let pattern =
    List.assoc Sys.argv.(1)
      [
        ("random", Sites.work);
        ("callback", Sites.through_c);
        ("periodic", periodic);
        ("map", map);
        ("unsampled", unsampled);
        ("unmarshal", unmarshal);
        ("steady", steady);
        ("spin", spin);
      ]
  in
  Protocol.measure (fun () -> pattern (int_of_string Sys.argv.(2)))
