# Uses the example data through Net::LDAP and prints what it sees.
# Arguments: URL, the admin's password file.
use strict;
use warnings;
use feature 'say';

use Net::LDAP;
use Net::LDAP::Constant qw(LDAP_CONTROL_PAGED LDAP_CONTROL_SORTRESULT);
use Net::LDAP::Control::EntryChange;
use Net::LDAP::Control::Paged;
use Net::LDAP::Control::PersistentSearch;
use Net::LDAP::Control::Sort;
use Net::LDAP::Extension::SetPassword;
use Net::LDAP::Extension::WhoAmI;

my $suffix    = 'dc=muster,dc=internal';
my $services  = "ou=services,$suffix";
my $batch     = "cn=batch,$services";
my $alice     = "uid=alice,ou=accounts,$suffix";
my @instances = (base => $services, filter => '(objectClass=musterInstance)');

my ($url, $password_file) = @ARGV;
open my $file, '<', $password_file or die "$password_file: $!";
my $admin_password = <$file>;
alarm 120;    # a missing change would block for ever

sub ok {
    my ($message) = @_;
    die $message->code . ': ' . $message->error if $message->code;
    return $message;
}

sub login {
    my ($dn, $password, @options) = @_;
    my $ldap = Net::LDAP->new($url, @options) or die $@;
    ok($ldap->bind($dn, password => $password));
    return $ldap;
}

sub names { map { scalar $_->get_value('cn') } $_[0]->entries }

my $ldap = login("cn=admin,$suffix", $admin_password);
say 'root: ', $ldap->root_dse->get_value('namingContexts');
say 'search: ', join ' ', sort { $a cmp $b } names(ok($ldap->search(base => $services, filter => '(musterTag=eu)')));

my $schema = $ldap->schema or die 'no schema';
say 'schema: musterPort ', $schema->attribute('musterPort')->{equality},
    ', musterAccount must ', join ' ', sort map { $_->{name} } $schema->must('musterAccount');

my $sorted = ok($ldap->search(@instances, control => [Net::LDAP::Control::Sort->new(order => '-cn', critical => 1)]));
say 'sorted: ', join(' ', names($sorted)), ', result ', ($sorted->control(LDAP_CONTROL_SORTRESULT))[0]->result;

my $paged = Net::LDAP::Control::Paged->new(size => 2);
my (@sizes, @found);
do {
    my $page = ok($ldap->search(@instances, control => [$paged]));
    push @sizes, $page->count;
    push @found, names($page);
    $paged->cookie(($page->control(LDAP_CONTROL_PAGED))[0]->cookie);
} while length $paged->cookie;
say "pages: @sizes of ", join ' ', sort @found;

my @events;
my $watcher = login("cn=admin,$suffix", $admin_password, async => 1);
my $watch   = $watcher->search(
    base     => $batch,
    filter   => '(objectClass=*)',
    control  => [Net::LDAP::Control::PersistentSearch->new(changeTypes => 15, changesOnly => 0, returnECs => 1)],
    callback => sub {
        my ($message, $entry) = @_;
        die 'the persistent search ended: ' . $message->error unless $entry;
        my ($change) = $message->control('2.16.840.1.113730.3.4.7');
        my $name = $entry->get_value('cn');
        return push @events, "present: $name" unless $change;
        push @events, sprintf 'change %d: %s %d%s', $change->changeType, $name, scalar $entry->get_value('musterPort'),
            $change->previousDN ? ' was ' . $change->previousDN : '';
    },
);

sub event {
    $watcher->process until @events;
    say shift @events;
}

event();
my @job = (attrs => [objectClass => 'musterInstance', cn => 'job-1', host => 'job.example.net', musterPort => 9000]);
ok($ldap->add("cn=job-1,$batch", @job));
event();
say 'added twice: ', $ldap->add("cn=job-1,$batch", @job)->code;
ok($ldap->modify("cn=job-1,$batch", replace => {musterPort => 9001}));
event();
ok($ldap->moddn("cn=job-1,$batch", newrdn => 'cn=job-2', deleteoldrdn => 1));
event();
ok($ldap->delete("cn=job-2,$batch"));
event();
my $gone = $ldap->delete("cn=job-2,$batch");
say 'deleted: ', $gone->code, ', matched ', $gone->dn;

ok(login($alice, 'alice-secret')->set_password(oldpasswd => 'alice-secret', newpasswd => 'changed'));
say 'new password: ', ok(login($alice, 'changed')->who_am_i)->response;
say 'old password: ', Net::LDAP->new($url)->bind($alice, password => 'alice-secret')->code;
my $generated = ok($ldap->set_password(user => $alice))->gen_password;
say 'generated password: ', ok(login($alice, $generated)->who_am_i)->response;
