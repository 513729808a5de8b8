(* Times its own collections by the runtime's events. *)

let minor = ref 0 and major = ref 0 and slices = ref 0 and in_major = ref false

(* Adds each end's time and subtracts each beginning's. A major slice may hold a minor collection. *)
let on_event sign _ time (phase : Runtime_events.runtime_phase) =
  let ns = sign * Int64.to_int (Runtime_events.Timestamp.to_int64 time) in
  match phase with
  | EV_MINOR ->
      minor := !minor + ns;
      if !in_major then major := !major - ns
  | EV_MAJOR ->
      major := !major + ns;
      in_major := sign < 0;
      if sign > 0 then incr slices
  | _ -> ()

let callbacks =
  Runtime_events.Callbacks.create ~runtime_begin:(on_event (-1)) ~runtime_end:(on_event 1)
    ~lost_events:(fun _ _ -> failwith "lost events")
    ()

let () =
  let kept = Array.make 100_000 [] in
  Runtime_events.start ();
  let cursor = Runtime_events.create_cursor None in
  let poll () = ignore (Runtime_events.read_poll cursor callbacks None) in
  Gc.minor ();
  poll ();
  List.iter (fun total -> total := 0) [ minor; major; slices ];
  Protocol.wait_for_go ();
  for round = 1 to 2_000_000 do
    kept.(round mod 100_000) <- List.init 5 Fun.id;
    if round mod 20_000 = 0 then poll ()
  done;
  Gc.minor ();
  poll ();
  Printf.printf "{\"minor_ns\": %d, \"major_ns\": %d, \"slices\": %d}\n" !minor !major !slices;
  Protocol.wait_for_go ()
