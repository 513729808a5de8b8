(* Work for the collector. *)

module Table = Map.Make (Int)

(* Much of what this allocates lives long enough to be promoted. *)
let work rounds =
  let table = ref Table.empty in
  for round = 1 to rounds do
    table := Table.add (round * 7919 mod 20011) (string_of_int round) !table
  done;
  ignore (Sys.opaque_identity !table)
