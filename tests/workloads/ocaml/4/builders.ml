(* Half is built by a thread that stays, asleep. *)

let apart build count =
  let other = ref None in
  let rec sleep () =
    Thread.delay 1000.;
    sleep ()
  in
  ignore (Thread.create (fun () -> other := Some (build (count / 2)); sleep ()) ());
  while Option.is_none !other do Thread.yield () done;
  [ build (count / 2); Option.get !other ]
