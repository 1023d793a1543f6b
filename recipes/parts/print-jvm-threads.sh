for process in $jvms; do
  attach "$process"
  perl -MSocket -e '
    ($socket, $pid) = @ARGV;
    socket(JVM, AF_UNIX, SOCK_STREAM, 0) and connect(JVM, pack_sockaddr_un($socket)) or die "the JVM has given no dump: $!\n";
    # This is what jstack sends. Many releases of that cannot reach a JVM in another container.
    syswrite JVM, "1\0threaddump\0\0\0\0";
    # One thread is read at a time, and only the stacks that differ are kept.
    $/ = "\n\n";
    $heading = <JVM>;
    $heading =~ s/\A0\n(?=.*Full thread dump)//s or die "the JVM has given no dump: $heading\n";
    # Java 8 gives the version of HotSpot there, such as 25.402-b06.
    $note = "Virtual threads, if the app has any, are left out. jcmd $pid Thread.dump_to_file FILE lists them.\n"
      if $heading =~ /VM \((\d+)(?!\d|\.\d+-b)/ && $1 >= 19;
    if ($ENV{EJOB_OUTPUT} eq "file") {
      print $heading;
      print while <JVM>;
      print STDERR $note;
      exit;
    }
    while (<JVM>) {
      if ($deadlocks || /^Found one Java-level deadlock/m) {$deadlocks .= $_; next}
      next unless /\tat /;
      s/\A\n+|\n+\z| <0x[0-9a-f]*>|\/0x[0-9a-f]*//g;
      ($name) = /^(".*?") /m;
      # A thread that is blocked on a lock wakes now and then to look at it, so its CPU time creeps.
      ($cpu) = /State: BLOCKED/ ? () : /( cpu=\S+)/;
      s/^(".*?") .*/$1 =~ s{\d+}{N}gr/me;
      s/virtual thread #\K\d+/N/;
      $count{$_}++;
      push @{$threads{$_}}, "$name$cpu" if $ENV{EJOB_OUTPUT} eq "samples";
    }
    for $stack (sort keys %count) {
      if (!%threads) {print "$count{$stack} $stack\n"; next}
      # Threads of the JVM itself idle for long. One that is stuck is blocked, or in code of the app.
      next if $stack =~ /^"(Common-Cleaner|Finalizer|Reference Handler|JFR .*)"/ && $stack !~ /BLOCKED|\tat (?!java\.|jdk\.|sun\.)/;
      # Samples are compared by paragraph. With its name and its CPU time, a thread is the same in two only if it
      # has not run.
      for $thread (@{$threads{$stack}}) {print $stack =~ s/^".*/$thread/mr, "\n\n"}
    }
    # The garbage collector moves the locks.
    $deadlocks =~ s/ <0x[0-9a-f]*>| 0x[0-9a-f]*//g if %threads;
    print $deadlocks =~ s/\n+\z/\n/r, $note;
  ' "$socket" "$pid" || exit 1
done
