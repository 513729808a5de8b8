(* ocamlopt itself, with its arguments. It waits for a line with Gc.Memprof's sampling rate, or 0,
   and at the end prints the samples by the function that allocated. *)

let samples = Hashtbl.create 4096

(* [Custom] stands for memory outside the heap, such as a channel's buffer. *)
let count (allocation : Gc.Memprof.allocation) =
  let stack = Printexc.raw_backtrace_entries allocation.callstack in
  if allocation.source <> Custom && Array.length stack > 0 then begin
    let before = Option.value (Hashtbl.find_opt samples stack.(0)) ~default:0 in
    Hashtbl.replace samples stack.(0) (before + allocation.n_samples)
  end;
  None

let print_site entry count =
  let slots = Printexc.backtrace_slots_of_raw_entry entry in
  let name = Option.bind slots (fun slots -> Printexc.Slot.name slots.(0)) in
  Printf.printf "{\"site\": %S, \"samples\": %d}\n" (Option.value name ~default:"?") count

let () =
  print_endline {|{"ready": null}|};
  let sampling_rate = read_float () in
  let tracker = { Gc.Memprof.null_tracker with alloc_minor = count; alloc_major = count } in
  if sampling_rate > 0. then ignore (Gc.Memprof.start ~sampling_rate tracker);
  let status = Optmaindriver.main Sys.argv Format.err_formatter in
  if sampling_rate > 0. then Gc.Memprof.stop ();
  Hashtbl.iter print_site samples;
  exit status
