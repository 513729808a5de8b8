(* Half is built by a domain that stays, asleep, and half by one that ends. *)

let apart build count =
  let other = Atomic.make None in
  let rec sleep () =
    Thread.delay 1000.;
    sleep ()
  in
  ignore (Domain.spawn (fun () -> Atomic.set other (Some (build (count / 2))); sleep ()));
  while Option.is_none (Atomic.get other) do Thread.delay 0.001 done;
  [ Domain.join (Domain.spawn (fun () -> build (count / 2))); Option.get (Atomic.get other) ]
