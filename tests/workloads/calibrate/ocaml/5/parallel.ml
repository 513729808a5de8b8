(* Runs the jobs side by side, and returns what they allocated. Each domain has its own count. *)
let bytes_of count job =
  let counted i () =
    let before = Gc.allocated_bytes () in
    job i;
    Gc.allocated_bytes () -. before
  in
  let others = List.init (count - 1) (fun i -> Domain.spawn (counted (i + 1))) in
  let own = counted 0 () in
  List.fold_left (fun sum domain -> sum +. Domain.join domain) own others
